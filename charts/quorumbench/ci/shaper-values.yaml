images: {pullSecrets: [registry]}
shaper: {enabled: true, networkNamespaces: /var/run/docker/netns}
