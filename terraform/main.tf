provider "aws" {
  region = local.hub

  default_tags {
    tags = local.tags
  }
}

locals {
  hub    = var.regions[0]
  spokes = toset(slice(var.regions, 1, length(var.regions)))
  cidrs  = { for place, region in var.regions : region => "10.${place}.0.0/16" }
  tags   = merge(var.tags, { "quorumbench.io/testbed" = var.name })

  system_instance_types = {
    for region in var.regions : region => region == local.hub ? var.hub_instance_type : var.system_instance_type
  }
  # `make cloud-up` makes it, since it outlives the testbed and holds this state.
  bucket = { name = "quorumbench-${data.aws_caller_identity.this.account_id}", folder = "results/${var.name}" }
  # Both the label and the taint of validator nodes.
  validator_role = { key = "quorumbench.io/role", value = "validator" }
}

module "network" {
  source   = "./modules/network"
  for_each = local.cidrs

  name                    = "${var.name}-${each.key}"
  region                  = each.key
  cidr                    = each.value
  system_instance_type    = local.system_instance_types[each.key]
  validator_instance_type = var.validator_instance_type
  fixed_egress            = each.key == local.hub && length(local.spokes) > 0
  tags                    = local.tags
}

module "cluster" {
  source   = "./modules/cluster"
  for_each = local.cidrs

  name                 = "${var.name}-${each.key}"
  region               = each.key
  kubernetes_version   = var.kubernetes_version
  network              = module.network[each.key].placement
  peer_cidrs           = [for region in var.regions : local.cidrs[region] if region != each.key]
  mtu                  = var.mtu
  system_instance_type = local.system_instance_types[each.key]
  tags                 = local.tags

  # The hub's steps come and go within seconds. Elsewhere, few spares save a node a second interface.
  spare_addresses = each.key == local.hub ? 12 : 2

  # An endpoint with public access resolves to public addresses outside its own VPC, even in a peered
  # one. So the hub reaches the other APIs as the operator does, from an address that they know.
  api_allowed_cidrs = concat(var.api_allowed_cidrs, each.key == local.hub ? [] : module.network[local.hub].egress_cidrs)

  validators = {
    instance_type       = var.validator_instance_type
    max_nodes           = var.max_validators_per_region
    disk_gib            = var.validator_disk_gib
    disk_mib_per_second = var.validator_disk_mib_per_second
    role                = local.validator_role
  }
}

module "hub" {
  source = "./modules/hub"

  name         = var.name
  region       = local.hub
  cluster_name = module.cluster[local.hub].name
  namespace    = var.namespace
  bucket       = local.bucket
  tags         = local.tags
}

data "aws_caller_identity" "this" {}

data "aws_ec2_instance_type" "validator" {
  instance_type = var.validator_instance_type
}

check "standard_support" {
  data "aws_eks_cluster_versions" "standard" {
    version_status = "STANDARD_SUPPORT"
  }

  assert {
    condition     = contains(data.aws_eks_cluster_versions.standard.cluster_versions[*].cluster_version, var.kubernetes_version)
    error_message = "kubernetes_version: ${var.kubernetes_version} has left EKS's standard support, so each cluster costs more per hour."
  }
}
