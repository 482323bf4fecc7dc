terraform {
  required_version = ">= 1.11"

  required_providers {
    aws = { source = "hashicorp/aws", version = "~> 6.46" }
  }

  # `make cloud-up` names the bucket, and moves a local state into it.
  backend "s3" {
    use_lockfile = true
  }
}
