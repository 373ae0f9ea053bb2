# Grades a predictions file on eight pods. The claim `swegrade` is a ReadWriteMany volume that holds:
#   swegrade-*.whl       a Linux wheel
#   predictions.jsonl
#   tasks.bundle         from: swegrade cache export verified --only wasm --output tasks.bundle
# Once the job is complete, on any machine that mounts the volume: swegrade merge shards --out merged
apiVersion: batch/v1
kind: Job
metadata:
  name: swegrade
spec:
  completionMode: Indexed
  completions: 8
  parallelism: 8
  # A pod that is tried again resumes its shard.
  backoffLimitPerIndex: 2
  podFailurePolicy:
    rules:
      - action: FailJob
        onExitCodes:
          operator: In
          values: [2] # Bad input is bad for every shard.
      - action: Ignore
        onPodConditions:
          - type: DisruptionTarget
            status: "True"
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        fsGroup: 1000
      containers:
        - name: grade
          image: python:3.12-slim
          workingDir: /data
          env:
            - name: DATASET
              value: verified
            - name: SHARDS
              value: "8" # The same as `completions`.
            - name: SCRATCH
              value: /scratch
          command: [bash, -euc]
          args:
            - |
              pip install --quiet --no-index --no-cache-dir --target "$SCRATCH/python" ./swegrade-*.whl
              export PATH="$SCRATCH/python/bin:$PATH" SWEGRADE_CACHE="$SCRATCH/cache"
              swegrade cache import tasks.bundle
              index=$((JOB_COMPLETION_INDEX + 1))
              exec swegrade run "$DATASET" -p predictions.jsonl --only wasm --offline \
                --shard "$index/$SHARDS" --out shards
          resources:
            requests: { cpu: "4", memory: 4Gi }
            limits: { cpu: "4", memory: 8Gi }
          volumeMounts:
            - { name: data, mountPath: /data }
            - { name: scratch, mountPath: /scratch }
      volumes:
        - name: data
          persistentVolumeClaim:
            claimName: swegrade
        - name: scratch
          emptyDir: {}
