# Dask's settings for a cluster that admits only holders of one certificate. The image has this
# file in /etc/dask. For a driver elsewhere, copy it with your own paths and set DASK_CONFIG to it.
distributed:
  admin:
    low-level-log-length: 10  # The messages that the scheduler keeps for each worker.
  comm:
    require-encryption: true
    default-scheme: tls
    tls:
      ca-file: /tls/tls.crt
      scheduler: { cert: /tls/tls.crt, key: /tls/tls.key }
      worker: { cert: /tls/tls.crt, key: /tls/tls.key }
      client: { cert: /tls/tls.crt, key: /tls/tls.key }
