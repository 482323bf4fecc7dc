variable "name" {
  description = "The testbed's name, which begins the repositories' names."
  type        = string
}

variable "region" {
  description = "The hub's region."
  type        = string
}

variable "cluster_name" {
  description = "The hub's cluster."
  type        = string
}

variable "namespace" {
  description = "Where the workflows' steps run."
  type        = string
}

variable "bucket" {
  description = "Where they copy each finished run."
  type        = object({ name = string, folder = string })
}

variable "tags" {
  description = "Tags for the volumes that Kubernetes makes, by which any that are left can be found."
  type        = map(string)
}
