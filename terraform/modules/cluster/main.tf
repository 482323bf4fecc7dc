module "control_plane_role" {
  source = "../role"

  name             = "${var.name}-control-plane"
  service          = "eks.amazonaws.com"
  managed_policies = ["AmazonEKSClusterPolicy"]
}

resource "aws_eks_cluster" "this" {
  region   = var.region
  name     = var.name
  version  = var.kubernetes_version
  role_arn = module.control_plane_role.arn
  # The add-ons below take their place.
  bootstrap_self_managed_addons = false

  access_config {
    authentication_mode                         = "API"
    bootstrap_cluster_creator_admin_permissions = true
  }

  kubernetes_network_config {
    # Outside every region's range.
    service_ipv4_cidr = "172.20.0.0/16"
  }

  vpc_config {
    subnet_ids              = var.network.control_plane_subnet_ids
    endpoint_private_access = true
    endpoint_public_access  = true
    public_access_cidrs     = var.api_allowed_cidrs
  }
}

resource "aws_ec2_tag" "cluster_security_group" {
  for_each = var.tags

  region      = var.region
  resource_id = aws_eks_cluster.this.vpc_config[0].cluster_security_group_id
  key         = each.key
  value       = each.value
}

locals {
  cni_environment = merge(
    {
      # Pods inherit it.
      AWS_VPC_ENI_MTU     = tostring(var.mtu)
      ADDITIONAL_ENI_TAGS = jsonencode(var.tags)
      MINIMUM_IP_TARGET   = "5"
      WARM_IP_TARGET      = tostring(var.spare_addresses)
    },
    length(var.peer_cidrs) == 0 ? {} : { AWS_VPC_K8S_CNI_EXCLUDE_SNAT_CIDRS = join(",", var.peer_cidrs) },
  )
}

# These come before the nodes, which are not ready without them.
resource "aws_eks_addon" "daemon" {
  for_each = {
    vpc-cni                = jsonencode({ env = local.cni_environment, enableNetworkPolicy = "true" })
    kube-proxy             = null
    eks-pod-identity-agent = null
  }

  region                      = var.region
  cluster_name                = aws_eks_cluster.this.name
  addon_name                  = each.key
  configuration_values        = each.value
  resolve_conflicts_on_update = "OVERWRITE"
}

resource "aws_eks_addon" "coredns" {
  region                      = var.region
  cluster_name                = aws_eks_cluster.this.name
  addon_name                  = "coredns"
  resolve_conflicts_on_update = "OVERWRITE"

  # It is not healthy until it has a node.
  depends_on = [module.system_nodes]
}
