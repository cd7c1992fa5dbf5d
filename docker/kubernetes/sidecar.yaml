# keyhole beside one reader, on the pod's loopback. For Kubernetes 1.29 or later.
# Set the two images and the region. The service account's role must be able to read the bucket.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: reader
spec:
  selector:
    matchLabels: {app: reader}
  template:
    metadata:
      labels: {app: reader}
    spec:
      terminationGracePeriodSeconds: 60
      # A sidecar of this kind is up before the reader starts, and stops after it.
      initContainers:
        - name: keyhole
          image: keyhole:0.2.0
          restartPolicy: Always
          env:
            - {name: KEYHOLE_REGION, value: us-east-1}
            - {name: KEYHOLE_LISTEN, value: "127.0.0.1:7430"}
            - {name: KEYHOLE_THREADS, value: "1"}
            - {name: KEYHOLE_CACHE_SIZE, value: 128MiB}
            - {name: KEYHOLE_CACHE_DIR, value: /var/cache/keyhole}
            - {name: KEYHOLE_CACHE_DIR_SIZE, value: 4GiB}
            - {name: KEYHOLE_MEMORY_LIMIT, value: 256MiB}
            - {name: KEYHOLE_LEDGER, value: "-"}
          # The kubelet cannot reach a pod's loopback, so the probe runs inside.
          startupProbe:
            exec:
              command: [curl, -fsS, --noproxy, "*", "http://127.0.0.1:7430/_keyhole/health"]
            periodSeconds: 1
            failureThreshold: 60
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 512Mi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: cache, mountPath: /var/cache/keyhole}
      volumes:
        # It outlives a restart of the container, but not the pod.
        - name: cache
          emptyDir: {sizeLimit: 5Gi}
      containers:
        - name: reader
          image: your-reader
          env:
            # Only here: in keyhole's own environment this would name its origin.
            - {name: AWS_ENDPOINT_URL_S3, value: "http://127.0.0.1:7430"}
