# The service, for the cluster of kubernetes.yaml. Name your image below, and then:
#   kubectl create secret generic geopac-token --from-literal token="$(openssl rand -hex 24)"
#   kubectl apply --filename cluster/kubernetes-service.yaml
#   kubectl port-forward service/geopac-service 8000
# To publish it, add an Ingress with TLS, and set FORWARDED_ALLOW_IPS to that proxy's addresses.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: geopac-results
spec:
  accessModes: [ReadWriteOnce]
  resources: { requests: { storage: 20Gi } }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: geopac-service
spec:
  replicas: 1
  strategy: { type: Recreate } # Two at once would both take up the unfinished runs.
  selector: { matchLabels: { app: geopac-service } }
  template:
    metadata: { labels: { app: geopac-service } }
    spec:
      securityContext: { runAsNonRoot: true, fsGroup: 1000 }
      terminationGracePeriodSeconds: 40
      volumes:
        - { name: tls, secret: { secretName: geopac-tls, defaultMode: 288 } } # 0440
        - { name: results, persistentVolumeClaim: { claimName: geopac-results } }
      containers:
        - name: service
          image: geopac
          args: [geopac, serve, /results, --scheduler, "tls://geopac-scheduler:8786", --host, 0.0.0.0]
          env: [{ name: GEOPAC_TOKEN, valueFrom: { secretKeyRef: { name: geopac-token, key: token } } }]
          ports: [{ name: http, containerPort: 8000 }]
          readinessProbe: { httpGet: { path: /healthz, port: http }, periodSeconds: 10 }
          resources: { requests: { cpu: "1", memory: 4Gi } }
          volumeMounts:
            - { name: tls, mountPath: /tls, readOnly: true }
            - { name: results, mountPath: /results }
---
apiVersion: v1
kind: Service
metadata:
  name: geopac-service
spec:
  selector: { app: geopac-service }
  ports: [{ name: http, port: 8000, targetPort: http }]
