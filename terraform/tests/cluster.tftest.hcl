mock_provider "aws" {
  source = "tests/mocks"
}

variables {
  region = "us-east-1"
  tags   = { team = "consensus" }
}

run "cluster" {
  module {
    source = "./modules/cluster"
  }

  override_resource {
    target = module.validator_nodes.aws_eks_node_group.this
    values = { resources = [{ autoscaling_groups = [{ name = "eks-validators" }], remote_access_security_group_id = "" }] }
  }

  variables {
    name                 = "bench"
    kubernetes_version   = "1.35"
    api_allowed_cidrs    = ["203.0.113.5/32"]
    peer_cidrs           = []
    mtu                  = 8500
    spare_addresses      = 2
    system_instance_type = "t3.medium"
    network = {
      control_plane_subnet_ids = ["subnet-a", "subnet-b"]
      system_subnet_id         = "subnet-system"
      validator_subnet_id      = "subnet-b"
      security_group_id        = "sg-peers"
    }
    validators = {
      instance_type       = "c6a.2xlarge"
      max_nodes           = 7
      disk_gib            = 64
      disk_mib_per_second = 125
      role                = { key = "role", value = "validator" }
    }
  }

  assert {
    condition     = module.validator_nodes.size == { min = 0, max = 7 }
    error_message = "Validator nodes must scale to zero, and up to their limit."
  }

  assert {
    condition     = aws_eks_cluster.this.vpc_config[0].endpoint_private_access
    error_message = "Nodes are not among the allowed ranges, so they need the private endpoint."
  }

  assert {
    condition     = local.node_security_group_ids == [aws_eks_cluster.this.vpc_config[0].cluster_security_group_id, "sg-peers"]
    error_message = "Nodes must admit their control plane and their peers."
  }

  assert {
    condition = jsondecode(aws_eks_addon.daemon["vpc-cni"].configuration_values).env == {
      AWS_VPC_ENI_MTU     = "8500"
      ADDITIONAL_ENI_TAGS = "{\"team\":\"consensus\"}"
      MINIMUM_IP_TARGET   = "5"
      WARM_IP_TARGET      = "2"
    }
    error_message = "The network plug-in needs the MTU and the tags, as strings."
  }

  assert {
    condition     = jsondecode(aws_eks_addon.daemon["vpc-cni"].configuration_values).enableNetworkPolicy == "true"
    error_message = "EKS ignores NetworkPolicies unless it is told otherwise."
  }

  assert {
    condition = flatten([
      for statement in local.autoscaler_statements : statement.Resource
      if anytrue([for action in statement.Action : !can(regex(":(Describe|Get)", action))])
    ]) == ["arn:aws:autoscaling:us-east-1:*:autoScalingGroup:*:autoScalingGroupName/eks-validators"]
    error_message = "The autoscaler may change the validators' group, and nothing else."
  }
}

run "validator_nodes" {
  module {
    source = "./modules/node-group"
  }

  variables {
    name               = "validators"
    cluster            = { name = "bench", region = "us-east-1", version = "1.35" }
    role_arn           = "arn:aws:iam::111122223333:role/node"
    subnet_id          = "subnet-b"
    security_group_ids = ["sg-cluster", "sg-peers"]
    instance_type      = "t3.medium"
    size               = { min = 0, max = 7 }
    disk               = { gib = 64, mib_per_second = 125 }
    dedicated_to       = { role = "validator" }
  }

  assert {
    condition = aws_eks_node_group.this.labels == tomap({ role = "validator" }) && (
      [for taint in aws_eks_node_group.this.taint : "${taint.key}=${taint.value}:${taint.effect}"] == ["role=validator:NO_SCHEDULE"]
    )
    error_message = "Validator nodes need their label and their taint."
  }

  assert {
    condition = { for resource in aws_autoscaling_group_tag.this : resource.tag[0].key => resource.tag[0].value } == {
      "k8s.io/cluster-autoscaler/node-template/label/role" = "validator"
      "k8s.io/cluster-autoscaler/node-template/taint/role" = "validator:NoSchedule"
      team                                                 = "consensus"
    }
    error_message = "The autoscaler must learn of both while there is no node."
  }

  assert {
    condition = { for kind in aws_launch_template.this.tag_specifications : kind.resource_type => kind.tags.team } == {
      instance = "consensus", volume = "consensus", network-interface = "consensus"
    }
    error_message = "All that a node consists of must be tagged."
  }

  assert {
    condition     = [for options in aws_launch_template.this.metadata_options : [options.http_tokens, options.http_put_response_hop_limit]] == [["required", 1]]
    error_message = "Pods must not reach the node's credentials."
  }

  assert {
    condition     = one(aws_launch_template.this.credit_specification[*].cpu_credits) == "unlimited"
    error_message = "A T type must not be throttled."
  }

  assert {
    condition = can(regex(
      "^MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=\"PART\"\n\n--PART\nContent-Type: text/x-shellscript.*\n\n#!/bin/bash\n(?s:.*tcp_wmem.*sysctl --load.*sch_netem.*modprobe.*)\n--PART--\n$",
      base64decode(aws_launch_template.this.user_data),
    ))
    error_message = "The user data must be a multipart archive with the script that prepares the kernel."
  }

  assert {
    condition     = aws_eks_node_group.this.ami_type == "AL2023_x86_64_STANDARD"
    error_message = "An x86-64 machine needs an x86-64 system."
  }
}

run "graviton_nodes" {
  module {
    source = "./modules/node-group"
  }

  variables {
    name               = "validators"
    cluster            = { name = "bench", region = "us-east-1", version = "1.35" }
    role_arn           = "arn:aws:iam::111122223333:role/node"
    subnet_id          = "subnet-b"
    security_group_ids = ["sg-cluster"]
    instance_type      = "c7g.xlarge"
    size               = { min = 0, max = 7 }
    disk               = { gib = 64, mib_per_second = 125 }
  }

  assert {
    condition     = aws_eks_node_group.this.ami_type == "AL2023_ARM_64_STANDARD"
    error_message = "A Graviton machine needs an Arm system."
  }
}

run "hub" {
  module {
    source = "./modules/hub"
  }

  variables {
    name         = "bench"
    cluster_name = "bench-us-east-1"
    namespace    = "runs"
    bucket       = { name = "kept", folder = "results/bench" }
  }

  assert {
    condition = local.runner_statement.Resource == ["arn:aws:s3:::kept/results/bench/*"] && (
      [aws_eks_pod_identity_association.runner.namespace, aws_eks_pod_identity_association.runner.service_account] == ["runs", "quorumbench-runner"]
    )
    error_message = "The steps must be able to add results, and not to touch the state beside them."
  }

  assert {
    condition = { for repository in aws_ecr_repository.image : repository.name => repository.force_delete } == {
      "bench/quorumbench-runner"   = true, "bench/quorumbench-validator" = true,
      "bench/quorumbench-cometbft" = true, "bench/quorumbench-commonware" = true
    }
    error_message = "Both images need a repository that a destroy can remove."
  }

  assert {
    condition = alltrue([
      jsondecode(aws_eks_addon.storage.configuration_values).defaultStorageClass.enabled,
      jsondecode(aws_eks_addon.storage.configuration_values).controller.extraVolumeTags == { team = "consensus" },
    ])
    error_message = "A claim must get a volume, and the volume its tags."
  }
}

run "a_role_for_a_pod" {
  module {
    source = "./modules/role"
  }

  variables {
    name             = "storage"
    service          = "pods.eks.amazonaws.com"
    managed_policies = ["service-role/AmazonEBSCSIDriverPolicy"]
  }

  assert {
    condition = jsondecode(aws_iam_role.this.assume_role_policy).Statement == [
      { Effect = "Allow", Principal = { Service = "pods.eks.amazonaws.com" }, Action = ["sts:AssumeRole", "sts:TagSession"] },
    ]
    error_message = "Pod Identity alone may assume the role, and needs both actions."
  }

  assert {
    condition     = values(aws_iam_role_policy_attachment.managed)[*].policy_arn == ["arn:aws:iam::aws:policy/service-role/AmazonEBSCSIDriverPolicy"]
    error_message = "The role must have the policy that was asked for."
  }
}
