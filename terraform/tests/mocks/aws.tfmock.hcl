# What AWS would answer, where a random string will not do. IDs stay random, and so distinct.

mock_data "aws_availability_zones" {
  defaults = { zone_ids = ["use1-az6", "use1-az3", "use1-az4", "use1-az2"] }
}

mock_data "aws_ec2_instance_type_offerings" {
  defaults = { locations = ["use1-az2", "use1-az4", "use1-az6"] }
}

mock_data "aws_caller_identity" {
  defaults = { account_id = "111122223333" }
}

mock_data "aws_ec2_instance_type" {
  defaults = { default_vcpus = 4, memory_size = 8192 }
}

mock_data "aws_eks_cluster_versions" {
  defaults = { cluster_versions = [{ cluster_version = "1.35" }] }
}

mock_resource "aws_eip" {
  defaults = { public_ip = "198.51.100.7" }
}

mock_resource "aws_iam_role" {
  defaults = { arn = "arn:aws:iam::111122223333:role/mock" }
}

mock_resource "aws_launch_template" {
  defaults = { id = "lt-0123456789abcdef0", latest_version = 1 }
}

mock_resource "aws_eks_cluster" {
  defaults = {
    certificate_authority = [{ data = "Y2VydGlmaWNhdGU=" }]
    identity              = [{ oidc = [{ issuer = "https://issuer.example/other" }] }]
  }
}

mock_resource "aws_eks_node_group" {
  defaults = { resources = [{ autoscaling_groups = [{ name = "eks-mock" }], remote_access_security_group_id = "" }] }
}

mock_resource "aws_ecr_repository" {
  defaults = { repository_url = "registry.example/quorumbench/quorumbench-runner" }
}
