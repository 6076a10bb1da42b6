# For the Dask operator. Push the image to your registry, name it below in both places, and then:
#   cluster/make-certificate.sh cluster/tls
#   kubectl create secret tls geopac-tls --cert cluster/tls/tls.crt --key cluster/tls/tls.key
#   kubectl apply --filename cluster/kubernetes.yaml
#   kubectl port-forward service/geopac-scheduler 8786 &
#   DASK_CONFIG=my-tls.yaml geopac run SPEC --scheduler tls://127.0.0.1:8786
# where my-tls.yaml is cluster/tls.yaml with your own paths.
apiVersion: kubernetes.dask.org/v1
kind: DaskCluster
metadata:
  name: geopac
spec:
  scheduler:
    spec:
      securityContext: { runAsNonRoot: true, fsGroup: 1000 }
      volumes:
        - { name: tls, secret: { secretName: geopac-tls, defaultMode: 288 } } # 0440
      containers:
        - name: scheduler
          image: geopac
          # To lower `replicas`, the operator needs some answer from the port `http-dashboard`. That
          # port has no TLS and no password, so it serves nothing but /health.
          args: [dask, scheduler, --protocol, tls, --port, "8786", --no-dashboard, --dashboard-address, ":8787"]
          env: [{ name: DASK_DISTRIBUTED__SCHEDULER__HTTP__ROUTES, value: '["distributed.http.health"]' }]
          ports:
            - { name: tcp-comm, containerPort: 8786, protocol: TCP }
            - { name: http-dashboard, containerPort: 8787, protocol: TCP }
          readinessProbe: { tcpSocket: { port: tcp-comm }, periodSeconds: 10 }
          resources: { requests: { cpu: "1", memory: 2Gi } }
          volumeMounts: [{ name: tls, mountPath: /tls, readOnly: true }]
    service:
      type: ClusterIP
      selector: { dask.org/cluster-name: geopac, dask.org/component: scheduler }
      ports:
        - { name: tcp-comm, port: 8786, targetPort: tcp-comm, protocol: TCP }
        - { name: http-dashboard, port: 8787, targetPort: http-dashboard, protocol: TCP }
  worker:
    replicas: 8
    spec:
      securityContext: { runAsNonRoot: true, fsGroup: 1000 }
      volumes:
        - { name: tls, secret: { secretName: geopac-tls, defaultMode: 288 } }
      containers:
        - name: worker
          image: geopac
          args:
            [dask, worker, "tls://geopac-scheduler:8786", --name, $(DASK_WORKER_NAME), --nthreads, "4",
             --memory-limit, 8GiB, --dashboard-address, "127.0.0.1:0"]
          resources: { requests: { cpu: "4", memory: 8Gi }, limits: { memory: 8Gi } }
          volumeMounts: [{ name: tls, mountPath: /tls, readOnly: true }]
