images: {registry: registry.example/bench, tag: "1.2", pullSecrets: [registry]}
crd: {install: false}
controller: {allNamespaces: false}
results: {existingClaim: results}
committee:
  tolerations: [{key: dedicated, operator: Exists}]
