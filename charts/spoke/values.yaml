# What this cluster puts before the names of the hub's service accounts, where it takes the hub as an OIDC provider.
# When empty, it issues tokens of its own for them.
userPrefix: "quorumbench-hub:"
