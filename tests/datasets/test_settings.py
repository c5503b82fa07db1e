import pytest
from pydantic import ValidationError

from sweep.datasets.settings import Data, Preprocess


@pytest.mark.parametrize(
    "settings",
    [
        Data(source="synthetic", synthetic={"subjects": 3}),
        Data(path="a.mat", pack={"shape": [4, 3]}, lists={"fb": "fb.srt"}, columns={"a": "1"}),
        Preprocess(align="feret", mask=True, equalize=True),
        Preprocess(align={"left_eye": [20, 40]}, mask={"axes": [9, 9]}),
        Preprocess(size=[4, 3], mask=False, align=False),
    ],
)
def test_settings_survive_being_saved(settings):
    saved = settings.model_dump(mode="json", by_alias=True, exclude_none=True)
    assert type(settings).model_validate(saved) == settings


def test_the_preset_scales_with_the_size():
    assert Preprocess(align="feret").align.targets == ((30, 45), (100, 45))
    assert Preprocess(align={"size": [75, 65]}).align.targets == ((15, 22.5), (50, 22.5))


@pytest.mark.parametrize(
    ("section", "given", "cause"),
    [
        (Data, {}, "either path"),
        (Data, {"path": "a", "source": "olivetti"}, "either path"),
        (Data, {"path": "a", "pattern": "(?<subject>.)"}, "not a regular expression"),
        (Preprocess, {"size": [10**9, 10**9]}, "over the limit"),
        (Preprocess, {"size": [9, 9], "align": "feret"}, "not both"),
        (Preprocess, {"align": "ferret"}, 'write "feret"'),
        (Preprocess, {"align": {"left_eye": [120, 45]}}, "smaller x"),
        (Preprocess, {"align": {"right_eye": [140, 45]}}, "inside"),
    ],
)
def test_wrong_settings_are_explained(section, given, cause):
    with pytest.raises(ValidationError, match=cause):
        section.model_validate(given)
