results: {accessMode: ReadWriteMany, existingClaim: shared}
simulations:
  parallelism: 64
  resources:
    requests: {cpu: 1, memory: 1Gi}
