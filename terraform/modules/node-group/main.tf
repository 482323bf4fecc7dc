locals {
  full_name = "${var.cluster.name}-${var.name}"
  # A "g" after the generation, as in c7g.xlarge.
  is_graviton = can(regex("^[a-z]+[0-9]+g", var.instance_type))

  # EKS adds its own part, and so takes nothing but a multipart archive.
  user_data = <<-EOT
    MIME-Version: 1.0
    Content-Type: multipart/mixed; boundary="PART"

    --PART
    Content-Type: text/x-shellscript; charset="us-ascii"

    ${file("${path.module}/prepare-kernel.sh")}
    --PART--
  EOT

  # What the autoscaler assumes of a node while the group has none.
  node_template = merge(
    { for key, value in var.dedicated_to : "k8s.io/cluster-autoscaler/node-template/label/${key}" => value },
    { for key, value in var.dedicated_to : "k8s.io/cluster-autoscaler/node-template/taint/${key}" => "${value}:NoSchedule" },
  )
}

resource "aws_launch_template" "this" {
  region                 = var.cluster.region
  name                   = local.full_name
  instance_type          = var.instance_type
  vpc_security_group_ids = var.security_group_ids
  user_data              = base64encode(local.user_data)

  block_device_mappings {
    device_name = "/dev/xvda"

    ebs {
      volume_type           = "gp3"
      volume_size           = var.disk.gib
      throughput            = var.disk.mib_per_second
      iops                  = 3000
      encrypted             = true
      delete_on_termination = true
    }
  }

  # With standard credits, a node that has just started would be held to a fraction of its CPUs.
  dynamic "credit_specification" {
    for_each = can(regex("^t[0-9]", var.instance_type)) ? ["unlimited"] : []

    content {
      cpu_credits = credit_specification.value
    }
  }

  # One hop keeps pods, which may run anyone's image, from borrowing the node's role.
  metadata_options {
    http_endpoint               = "enabled"
    http_tokens                 = "required"
    http_put_response_hop_limit = 1
  }

  dynamic "tag_specifications" {
    for_each = ["instance", "volume", "network-interface"]

    content {
      resource_type = tag_specifications.value
      tags          = merge(var.tags, { Name = local.full_name })
    }
  }
}

resource "aws_eks_node_group" "this" {
  region          = var.cluster.region
  cluster_name    = var.cluster.name
  version         = var.cluster.version
  node_group_name = var.name
  node_role_arn   = var.role_arn
  subnet_ids      = [var.subnet_id]
  ami_type        = local.is_graviton ? "AL2023_ARM_64_STANDARD" : "AL2023_x86_64_STANDARD"
  capacity_type   = "ON_DEMAND"
  labels          = var.dedicated_to

  dynamic "taint" {
    for_each = var.dedicated_to

    content {
      key    = taint.key
      value  = taint.value
      effect = "NO_SCHEDULE"
    }
  }

  launch_template {
    id      = aws_launch_template.this.id
    version = aws_launch_template.this.latest_version
  }

  scaling_config {
    min_size     = var.size.min
    desired_size = var.size.min
    max_size     = var.size.max
  }

  lifecycle {
    # It belongs to the autoscaler.
    ignore_changes = [scaling_config[0].desired_size]
  }
}

resource "aws_autoscaling_group_tag" "this" {
  for_each = merge(var.tags, local.node_template)

  region                 = var.cluster.region
  autoscaling_group_name = aws_eks_node_group.this.resources[0].autoscaling_groups[0].name

  tag {
    key                 = each.key
    value               = each.value
    propagate_at_launch = false
  }
}
