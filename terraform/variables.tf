variable "name" {
  description = "Begins every resource's name, so that one account can hold several testbeds."
  type        = string
  default     = "quorumbench"
  nullable    = false

  validation {
    # With a region and a suffix, it must fit the 64 characters of a role's name.
    condition     = length(var.name) <= 24 && can(regex("^[a-z][a-z0-9]+(-[a-z0-9]+)*$", var.name))
    error_message = "name: use 2 to 24 lowercase letters, digits and single hyphens, as in \"bench-2\"."
  }
}

variable "regions" {
  description = <<-EOT
    One cluster is made in each, and the first is the hub. A region's place in the list gives its
    range, 10.PLACE.0.0/16, so add and remove at the end: a region that moves is replaced.
  EOT
  type        = list(string)
  nullable    = false

  validation {
    condition     = length(var.regions) >= 1 && length(var.regions) <= 32
    error_message = "regions: list 1 to 32 regions."
  }

  validation {
    condition     = length(distinct(var.regions)) == length(var.regions)
    error_message = "regions: list each region once."
  }

  validation {
    condition     = alltrue([for region in var.regions : can(regex("^(af|ap|ca|eu|il|me|mx|sa|us)-[a-z]+-[1-9]$", region))])
    error_message = "regions: use codes such as \"us-east-1\". China and GovCloud are not supported."
  }
}

variable "api_allowed_cidrs" {
  description = "The public IPv4 ranges that may reach the Kubernetes APIs, such as your own address followed by /32."
  type        = list(string)
  nullable    = false

  validation {
    # EKS reads an empty list as the whole world. It takes 40 ranges, and the hub needs one.
    condition     = length(var.api_allowed_cidrs) >= 1 && length(var.api_allowed_cidrs) <= 39
    error_message = "api_allowed_cidrs: list 1 to 39 ranges, such as your public address followed by /32."
  }

  validation {
    condition     = alltrue([for cidr in var.api_allowed_cidrs : can(cidrnetmask(cidr)) && try(cidrsubnet(cidr, 0, 0) == cidr, false)])
    error_message = "api_allowed_cidrs: write each as an IPv4 range from its first address, as in \"203.0.113.5/32\" or \"203.0.113.0/24\"."
  }

  validation {
    condition = !anytrue([
      for cidr in var.api_allowed_cidrs :
      can(regex("^(10|127|169\\.254|172\\.(1[6-9]|2[0-9]|3[01])|192\\.168|100\\.(6[4-9]|[7-9][0-9]|1[01][0-9]|12[0-7]))\\.", cidr))
    ])
    error_message = "api_allowed_cidrs: a private address cannot reach EKS. Give the address that the internet sees you at."
  }

  validation {
    condition     = var.allow_wide_api_access || alltrue([for cidr in var.api_allowed_cidrs : try(tonumber(split("/", cidr)[1]) >= 16, true)])
    error_message = "api_allowed_cidrs: a range wider than /16 opens the APIs to strangers. Narrow it, or set allow_wide_api_access = true."
  }
}

variable "allow_wide_api_access" {
  description = "Accept ranges wider than /16 in api_allowed_cidrs, even 0.0.0.0/0."
  type        = bool
  default     = false
  nullable    = false
}

variable "kubernetes_version" {
  description = "The version of every cluster."
  type        = string
  default     = "1.35"
  nullable    = false

  validation {
    # Later node images have Linux 6.18, which Amazon builds without the ip_tables that Chaos Mesh uses.
    condition     = contains(["1.33", "1.34", "1.35"], var.kubernetes_version)
    error_message = "kubernetes_version: use \"1.33\", \"1.34\" or \"1.35\". Chaos Mesh 2.8 supports nothing later."
  }
}

variable "validator_instance_type" {
  description = "The machine that each validator gets, x86-64 or Graviton. T types run with unlimited credits, which are billed."
  type        = string
  default     = "c6i.xlarge"
  nullable    = false

  validation {
    condition     = can(regex(local.instance_type, var.validator_instance_type))
    error_message = "validator_instance_type: use a type of size medium or larger, such as \"c6i.xlarge\"."
  }
}

variable "validator_usd_per_hour" {
  description = "The price of that machine, for the cost ceiling. Needed for a type whose list price quorumbench lacks."
  type        = number
  default     = null

  validation {
    condition     = coalesce(var.validator_usd_per_hour, 1) > 0
    error_message = "validator_usd_per_hour: use an amount above 0, such as 0.34."
  }
}

variable "hub_instance_type" {
  description = "The hub's system node, which runs Argo, Prometheus, Grafana and the workflows' steps."
  type        = string
  default     = "m6i.large"
  nullable    = false

  validation {
    # A medium node has addresses for 17 pods at most.
    condition     = can(regex(local.instance_type, var.hub_instance_type)) && !endswith(var.hub_instance_type, ".medium")
    error_message = "hub_instance_type: use a type of size large or larger, such as \"m6i.large\"."
  }
}

variable "system_instance_type" {
  description = "The system node of every other region, which runs DNS, the autoscaler and Chaos Mesh's controller."
  type        = string
  default     = "t3.medium"
  nullable    = false

  validation {
    condition     = can(regex(local.instance_type, var.system_instance_type))
    error_message = "system_instance_type: use a type of size medium or larger, such as \"t3.medium\"."
  }
}

variable "max_validators_per_region" {
  description = "The most validator nodes that a region may have. They exist, and are billed, only around a run."
  type        = number
  default     = 20
  nullable    = false

  validation {
    # EKS's default quota of nodes in a group.
    condition     = contains(range(1, 451), var.max_validators_per_region)
    error_message = "max_validators_per_region: use a whole number from 1 to 450."
  }
}

variable "validator_disk_gib" {
  description = "The size of a validator node's gp3 disk, which holds its system, its images and one run's store."
  type        = number
  default     = 64
  nullable    = false

  validation {
    condition     = var.validator_disk_gib >= 20 && var.validator_disk_gib <= 16384 && var.validator_disk_gib % 1 == 0
    error_message = "validator_disk_gib: use a whole number from 20 to 16384."
  }
}

variable "validator_disk_mib_per_second" {
  description = "That disk's throughput, which must exceed what a validator commits. What is above 125 is billed."
  type        = number
  default     = 125
  nullable    = false

  validation {
    # The most that gp3 gives with the 3,000 IOPS that come free.
    condition     = contains(range(125, 751), var.validator_disk_mib_per_second)
    error_message = "validator_disk_mib_per_second: use a whole number from 125 to 750."
  }
}

variable "mtu" {
  description = "The largest packet that a pod sends. The default is the internet's; peering between regions carries 8500."
  type        = number
  default     = 1500
  nullable    = false

  validation {
    condition     = var.mtu >= 1280 && var.mtu <= 8500 && var.mtu % 1 == 0
    error_message = "mtu: use a whole number from 1280 to 8500."
  }
}

variable "budget_usd_per_month" {
  description = "AWS alerts when a month's costs in the testbed's regions pass half of this, pass it, or are forecast to."
  type        = number
  default     = 200
  nullable    = false

  validation {
    condition     = var.budget_usd_per_month > 0
    error_message = "budget_usd_per_month: use an amount above 0, such as 200."
  }
}

variable "budget_emails" {
  description = "Where those alerts go. `make cloud-up` sets it from EMAIL."
  type        = list(string)
  default     = []
  nullable    = false

  validation {
    condition     = length(var.budget_emails) <= 10 && alltrue([for email in var.budget_emails : can(regex("^[^@ ]+@[^@ ]+$", email))])
    error_message = "budget_emails: list up to 10 addresses, such as \"you@example.org\"."
  }
}

variable "namespace" {
  description = "Where quorumbench is installed. `make cloud-up` sets it from NAMESPACE."
  type        = string
  default     = "quorumbench"
  nullable    = false
}

variable "bucket_region" {
  description = "Where the account's bucket is, if not in the hub's region. `make cloud-up` sets it."
  type        = string
  default     = null
}

variable "tags" {
  description = "Tags for everything, besides quorumbench.io/testbed, which holds the name."
  type        = map(string)
  default     = {}
  nullable    = false

  validation {
    # AWS allows 50, and EKS adds its own.
    condition     = length(var.tags) <= 20
    error_message = "tags: give at most 20."
  }

  validation {
    # The storage driver takes them as one argument, KEY=VALUE,KEY=VALUE.
    condition = alltrue([
      for key, value in var.tags : can(regex("^[\\w .:/@+-]{1,128}$", key)) && can(regex("^[\\w .:/@+=-]{1,256}$", value))
    ])
    error_message = "tags: use keys of 1 to 128 and values of 1 to 256 letters, digits, spaces and _.:/@+- (values may also have =)."
  }

  validation {
    condition = !anytrue([
      for key in keys(var.tags) :
      can(regex("^(Name$|CSIVolume|(?i:aws):|eks:|(quorumbench|kubernetes|k8s)\\.io|ebs\\.csi\\.aws\\.com|.*k8s\\.amazonaws\\.com)", key))
    ])
    error_message = "tags: Name and the keys of AWS, Kubernetes and quorumbench.io are reserved. Choose another key."
  }
}

locals {
  # The family a1 is Arm without saying so in its name.
  instance_type = "^[b-z][a-z]*[0-9]+[a-z0-9-]*\\.(medium|[0-9]*x?large|metal[a-z0-9-]*)$"
}
