variable "name" {
  description = "The cluster's name, and the start of its roles' names."
  type        = string
}

variable "region" {
  description = "Where it is."
  type        = string
}

variable "kubernetes_version" {
  description = "The version of its control plane and its nodes."
  type        = string
}

variable "network" {
  description = "The network module's placement."
  type = object({
    control_plane_subnet_ids = list(string)
    system_subnet_id         = string
    validator_subnet_id      = string
    security_group_id        = string
  })
}

variable "api_allowed_cidrs" {
  description = "The ranges that may reach its public endpoint."
  type        = list(string)
}

variable "peer_cidrs" {
  description = "The other regions' ranges, which see pods under their own addresses."
  type        = list(string)
}

variable "mtu" {
  description = "The largest packet that its pods send."
  type        = number
}

variable "spare_addresses" {
  description = "How many addresses each node keeps for new pods. One that a pod gave up in the last 30 s counts, and cannot be used."
  type        = number
}

variable "system_instance_type" {
  description = "The type of its system node."
  type        = string
}

variable "validators" {
  description = "Its validator nodes. Their role is both a label and a taint."
  type = object({
    instance_type       = string
    max_nodes           = number
    disk_gib            = number
    disk_mib_per_second = number
    role                = object({ key = string, value = string })
  })
}

variable "tags" {
  description = "Tags for what EKS and its add-ons make, which the provider's default tags miss."
  type        = map(string)
}
