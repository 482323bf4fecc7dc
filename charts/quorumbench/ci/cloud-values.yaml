cloud:
  bucket: {name: kept, folder: results, endpoint: "http://store.example:9000", secret: keys}
  validators: {nodeSelector: {}, tolerations: [], onePerNode: false}
  clusters:
    - {site: paris}
    - {site: tokyo, endpoint: "https://10.1.0.1:6443", certificateAuthority: Y2E=}
spokeTokens:
  runner: {tokyo: dG9rZW4=}
