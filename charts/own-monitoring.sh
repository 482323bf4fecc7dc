# shellcheck shell=bash
# Finds a Prometheus and a Grafana of the cluster's own that would show quorumbench.

# Whether a Grafana has the sidecar that loads dashboards by our label, and that sidecar watches our namespace.
own_grafana_loads_dashboards() {
  local label value namespaces name fields=
  for name in LABEL LABEL_VALUE NAMESPACE; do fields+="{.env[?(@.name==\"$name\")].value}|"; done
  while IFS='|' read -r label value namespaces _; do
    [[ $label == grafana_dashboard && ${value:-1} == 1 ]] || continue
    [[ $namespaces != ALL && ,$namespaces, != *",$NAMESPACE,"* ]] || return 0
  done < <(kubectl get deployments,statefulsets --all-namespaces --selector app.kubernetes.io/name=grafana \
    -o "jsonpath={range .items[*].spec.template.spec.containers[*]}$fields{\"\n\"}{end}")
  return 1
}

# Prints the platform's `monitoring` values for a Prometheus Operator that takes monitors and rules from every
# namespace. Fails where there is none.
operator_values() {
  local home monitors rules rest
  local fields='{.metadata.namespace}|{.spec.podMonitorSelector.matchLabels}|{.spec.ruleSelector.matchLabels}'
  fields+='|{.spec.podMonitorNamespaceSelector}{.spec.ruleNamespaceSelector} {.spec.podMonitorSelector} {.spec.ruleSelector}'
  while IFS='|' read -r home monitors rules rest; do
    [[ $rest == '{}{} {'*'} {'* && $rest != *matchExpressions* ]] || continue
    cat <<END
monitoring:
  operator: {enabled: true, labels: ${monitors:-"{}"}, ruleLabels: ${rules:-"{}"}}
  readers:
    - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: "$home"}}
      podSelector: {matchLabels: {app.kubernetes.io/name: prometheus}}
END
    return
  done < <(kubectl get prometheuses.monitoring.coreos.com --all-namespaces -o "jsonpath={range .items[*]}$fields{\"\n\"}{end}" 2>/dev/null)
  return 1
}
