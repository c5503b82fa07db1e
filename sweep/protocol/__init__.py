"""From the `[protocol]` table to scenarios: who trains, who enrols, and the trials."""
