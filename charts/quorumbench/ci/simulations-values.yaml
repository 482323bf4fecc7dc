results: {accessMode: ReadWriteMany, storageClass: nfs}
simulations:
  parallelism: 64
  resources:
    requests: {cpu: 1, memory: 1Gi}
