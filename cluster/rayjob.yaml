# One study on Kubernetes, on a Ray cluster that lasts as long as it does. Needs KubeRay 1.6 or later.
# Edit the lines marked EDIT, then:
#
#   kubectl create secret generic leadsum --from-env-file=leadsum.env    # AWS_*, MLFLOW_TRACKING_URI
#   kubectl apply -f cluster/rayjob.yaml
#   kubectl logs -f job/leadsum
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: leadsum
spec:
  # EDIT
  entrypoint: python -m leadsum run thesis --data s3://YOUR-BUCKET/data --out s3://YOUR-BUCKET/studies/thesis
  runtimeEnvYAML: |
    env_vars:
      PYTHONUNBUFFERED: "1"
      RAY_JOB_STOP_WAIT_TIME_S: "30"
  backoffLimit: 2  # a retry gets a new cluster, and resumes from S3
  shutdownAfterJobFinishes: true
  ttlSecondsAfterFinished: 300
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions: {mode: token}
    enableInTreeAutoscaling: true
    headGroupSpec:
      serviceType: ClusterIP
      rayStartParams: {disable-usage-stats: "true"}
      template:
        spec:
          containers:
            - name: head
              image: YOUR-REGISTRY/leadsum:cpu  # EDIT: built from docker/cpu.Dockerfile
              envFrom: [{secretRef: {name: leadsum}}]
              resources:
                limits: {cpu: "4", memory: 16Gi}
    workerGroupSpecs:
      - groupName: gpu
        replicas: 0
        minReplicas: 0
        maxReplicas: 4
        rayStartParams: {}
        template:
          spec:
            tolerations:
              - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
            containers:
              - name: worker
                image: YOUR-REGISTRY/leadsum:cuda  # EDIT: built from docker/cuda.Dockerfile
                envFrom: [{secretRef: {name: leadsum}}]
                resources:
                  limits: {cpu: "7", memory: 28Gi, nvidia.com/gpu: "1"}
