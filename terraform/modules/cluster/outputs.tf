output "name" {
  description = "The cluster's name."
  value       = aws_eks_cluster.this.name

  # What is added to the cluster needs a node and DNS, and must not overlap its other updates.
  depends_on = [aws_eks_addon.coredns, module.validator_nodes]
}

output "endpoint" {
  description = "The URL of its API."
  value       = aws_eks_cluster.this.endpoint
}

output "certificate_authority" {
  description = "The certificate that signs its API's, in base64."
  value       = aws_eks_cluster.this.certificate_authority[0].data
}

output "api_allowed_cidrs" {
  description = "The ranges that may reach its API from outside its VPC."
  value       = aws_eks_cluster.this.vpc_config[0].public_access_cidrs
}

output "issuer" {
  description = "The URL that issues its service accounts' tokens."
  value       = aws_eks_cluster.this.identity[0].oidc[0].issuer
}

output "unmasked_cidrs" {
  description = "The ranges outside its VPC that see pods under their own addresses."
  value       = compact(split(",", lookup(jsondecode(aws_eks_addon.daemon["vpc-cni"].configuration_values).env, "AWS_VPC_K8S_CNI_EXCLUDE_SNAT_CIDRS", "")))
}

output "spare_addresses" {
  description = "How many addresses each node keeps for new pods."
  value       = tonumber(jsondecode(aws_eks_addon.daemon["vpc-cni"].configuration_values).env.WARM_IP_TARGET)
}
