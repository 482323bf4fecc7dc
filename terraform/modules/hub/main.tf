resource "aws_ecr_repository" "image" {
  for_each = toset(["validator", "runner", "cometbft", "commonware"])

  region = var.region
  name   = "${var.name}/quorumbench-${each.key}"
  # Images can be built again, and would otherwise stop a destroy.
  force_delete = true
}

module "storage_role" {
  source = "../role"

  name             = "${var.name}-${var.region}-storage"
  service          = "pods.eks.amazonaws.com"
  managed_policies = ["service-role/AmazonEBSCSIDriverPolicy"]
}

resource "aws_eks_addon" "storage" {
  region                      = var.region
  cluster_name                = var.cluster_name
  addon_name                  = "aws-ebs-csi-driver"
  resolve_conflicts_on_update = "OVERWRITE"

  configuration_values = jsonencode({
    # EKS has no default class of its own.
    defaultStorageClass = { enabled = true }
    controller          = { replicaCount = 1, extraVolumeTags = var.tags }
    # Keeps the driver off validator nodes, which mount no volume.
    node = { tolerateAllTaints = false }
  })

  pod_identity_association {
    service_account = "ebs-csi-controller-sa"
    role_arn        = module.storage_role.arn
  }
}

# It may add results, and read or delete nothing.
locals {
  runner_statement = {
    Effect   = "Allow"
    Action   = ["s3:PutObject", "s3:AbortMultipartUpload"]
    Resource = ["arn:aws:s3:::${var.bucket.name}/${var.bucket.folder}/*"]
  }
}

module "runner_role" {
  source = "../role"

  name            = "${var.name}-${var.region}-runner"
  service         = "pods.eks.amazonaws.com"
  inline_policies = { copy-results = jsonencode({ Version = "2012-10-17", Statement = [local.runner_statement] }) }
}

resource "aws_eks_pod_identity_association" "runner" {
  region          = var.region
  cluster_name    = var.cluster_name
  namespace       = var.namespace
  service_account = "quorumbench-runner"
  role_arn        = module.runner_role.arn
}
