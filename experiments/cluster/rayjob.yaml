# One sweep on a cluster that KubeRay (1.6 or later) creates, scales and removes.
#
# Before `kubectl apply -f rayjob.yaml`, set the image and the bucket, and provide:
#   faces       a PersistentVolumeClaim with experiment.toml and its images
#   sweep-s3    a Secret with AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and, off AWS, AWS_ENDPOINT_URL
# Only the head gets either.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: sweep
spec:
  entrypoint: sweep run /data/experiment.toml --address auto --results s3://BUCKET/results
  shutdownAfterJobFinishes: true
  ttlSecondsAfterFinished: 300
  backoffLimit: 2  # a new cluster does what the last one left
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions:
      mode: token
    enableInTreeAutoscaling: true
    headGroupSpec:
      rayStartParams:
        num-cpus: "0"  # its cores are for the driver
      template:
        spec:
          containers:
            - name: head
              image: REGISTRY/subspace-sweep:0.2.0
              envFrom:
                - secretRef:
                    name: sweep-s3
              resources:
                requests: { cpu: "8", memory: 32Gi }
                limits: { cpu: "8", memory: 32Gi }
              volumeMounts:
                - { name: faces, mountPath: /data, readOnly: true }
          volumes:
            - name: faces
              persistentVolumeClaim:
                claimName: faces
    workerGroupSpecs:
      - groupName: workers
        replicas: 2
        minReplicas: 0
        maxReplicas: 64
        rayStartParams: {}
        template:
          spec:
            containers:
              - name: worker
                image: REGISTRY/subspace-sweep:0.2.0
                resources:
                  requests: { cpu: "16", memory: 32Gi }
                  limits: { cpu: "16", memory: 32Gi }
