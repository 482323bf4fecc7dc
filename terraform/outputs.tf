output "platform" {
  description = "All that `make install` needs to know, in the format of docs/clusters.md."
  value = {
    registry   = module.hub.registry
    userPrefix = local.identity.userPrefix
    bucket     = merge(local.bucket, { region = coalesce(var.bucket_region, local.hub) })

    validators = {
      nodeSelector     = { (local.validator_role.key) = local.validator_role.value }
      tolerations      = [merge(local.validator_role, { operator = "Equal", effect = "NoSchedule" })]
      onePerNode       = true
      diskGiB          = var.validator_disk_gib
      diskMiBPerSecond = var.validator_disk_mib_per_second
    }

    clusters = [
      for region in var.regions : {
        context              = module.cluster[region].name
        site                 = region
        endpoint             = module.cluster[region].endpoint
        certificateAuthority = module.cluster[region].certificate_authority
        cidr                 = module.network[region].cidr
        maxValidators        = var.max_validators_per_region
        cpu                  = data.aws_ec2_instance_type.validator.default_vcpus
        memory               = "${data.aws_ec2_instance_type.validator.memory_size}MiB"
        mtu                  = var.mtu
        prices               = { nodeUsdPerHour = var.validator_usd_per_hour }
        eks = {
          version            = var.kubernetes_version
          instanceType       = var.validator_instance_type
          systemInstanceType = local.system_instance_types[region]
          natGateways        = length(module.network[region].egress_cidrs)
        }
      }
    ]
  }
}
