# One testbed grows from one region to four, in an order that is not the alphabet's.

mock_provider "aws" {
  source = "tests/mocks"
}

override_resource {
  target = module.cluster["us-east-1"].aws_eks_cluster.this
  values = {
    certificate_authority = [{ data = "aHVi" }]
    identity              = [{ oidc = [{ issuer = "https://issuer.example/hub" }] }]
  }
}

variables {
  api_allowed_cidrs = ["203.0.113.5/32"]
  budget_emails     = ["ops@example.org"]
  tags              = { team = "consensus" }
}

run "one_region" {
  variables {
    regions = ["us-east-1"]
  }

  assert {
    condition = 0 == sum([
      length(aws_vpc_peering_connection.mesh), length(aws_vpc_peering_connection_accepter.mesh), length(aws_route.peer),
    ])
    error_message = "A lone region has nothing to peer with."
  }

  assert {
    condition     = length(aws_vpc_security_group_ingress_rule.peer) == 0 && length(aws_eks_identity_provider_config.hub) == 0
    error_message = "A lone region must admit and trust nobody."
  }

  assert {
    condition     = output.platform.clusters[*].cidr == ["10.0.0.0/16"] && output.platform.clusters[*].eks.natGateways == [0]
    error_message = "A lone region has the first range, and pays for no NAT gateway."
  }

  assert {
    condition     = module.cluster["us-east-1"].api_allowed_cidrs == toset(["203.0.113.5/32"])
    error_message = "The API must be open to the operator alone."
  }
}

run "two_regions" {
  variables {
    regions = ["us-east-1", "us-west-1"]
  }

  assert {
    condition     = output.platform.clusters[*].cidr == ["10.0.0.0/16", "10.1.0.0/16"]
    error_message = "The ranges must be disjoint, and the first must not move."
  }

  assert {
    condition = [for peering in aws_vpc_peering_connection.mesh : [peering.region, peering.vpc_id, peering.peer_region, peering.peer_vpc_id]] == [
      ["us-east-1", module.network["us-east-1"].vpc_id, "us-west-1", module.network["us-west-1"].vpc_id],
    ]
    error_message = "One peering must join the two VPCs."
  }

  assert {
    condition = [for accepter in aws_vpc_peering_connection_accepter.mesh : [accepter.region, accepter.vpc_peering_connection_id, accepter.auto_accept]] == [
      ["us-west-1", one(values(aws_vpc_peering_connection.mesh)).id, true],
    ]
    error_message = "The second region must accept it."
  }

  assert {
    condition = { for route in aws_route.peer : route.route_table_id => [route.region, route.destination_cidr_block] } == {
      (module.network["us-east-1"].route_table_ids.public) = ["us-east-1", "10.1.0.0/16"]
      (module.network["us-east-1"].route_table_ids.system) = ["us-east-1", "10.1.0.0/16"]
      (module.network["us-west-1"].route_table_ids.public) = ["us-west-1", "10.0.0.0/16"]
      (module.network["us-west-1"].route_table_ids.system) = ["us-west-1", "10.0.0.0/16"]
    }
    error_message = "Every route table must lead to the other region."
  }

  assert {
    condition = { for rule in aws_vpc_security_group_ingress_rule.peer : rule.security_group_id => [rule.region, rule.cidr_ipv4] } == {
      (module.network["us-east-1"].placement.security_group_id) = ["us-east-1", "10.1.0.0/16"]
      (module.network["us-west-1"].placement.security_group_id) = ["us-west-1", "10.0.0.0/16"]
    }
    error_message = "Each region must admit the other, and nobody else."
  }

  assert {
    condition     = [for region in var.regions : module.cluster[region].api_allowed_cidrs] == [toset(["203.0.113.5/32"]), toset(["203.0.113.5/32", "198.51.100.7/32"])]
    error_message = "The APIs must be open to the operator, the second also to the hub, and to nobody else."
  }
}

run "four_regions" {
  variables {
    regions = ["us-east-1", "us-west-1", "ap-southeast-2", "eu-central-1"]
  }

  assert {
    condition     = output.platform.clusters[*].cidr == ["10.0.0.0/16", "10.1.0.0/16", "10.2.0.0/16", "10.3.0.0/16"]
    error_message = "The ranges must be disjoint, and the first two must not move."
  }

  assert {
    condition = [for peering in aws_vpc_peering_connection.mesh : "${peering.region} ${peering.peer_region}"] == [
      "ap-southeast-2 eu-central-1",
      "us-east-1 ap-southeast-2", "us-east-1 eu-central-1", "us-east-1 us-west-1",
      "us-west-1 ap-southeast-2", "us-west-1 eu-central-1",
    ]
    error_message = "Every two regions need one peering, which the earlier asks for."
  }

  assert {
    condition = alltrue([
      for key, peering in aws_vpc_peering_connection.mesh : alltrue([
        key == "${peering.region} ${peering.peer_region}",
        peering.vpc_id == module.network[peering.region].vpc_id,
        peering.peer_vpc_id == module.network[peering.peer_region].vpc_id,
        aws_vpc_peering_connection_accepter.mesh[key].region == peering.peer_region,
        aws_vpc_peering_connection_accepter.mesh[key].vpc_peering_connection_id == peering.id,
      ])
    ])
    error_message = "A peering must be keyed by its regions, join their VPCs, and be accepted in the second."
  }

  assert {
    condition = length(aws_route.peer) == 24 && toset([
      for route in aws_route.peer : [route.region, route.route_table_id, route.destination_cidr_block, route.vpc_peering_connection_id]
      ]) == toset(concat([], flatten([
        for peering in aws_vpc_peering_connection.mesh : [
          for from, to in { (peering.region) = peering.peer_region, (peering.peer_region) = peering.region } : [
            for table in module.network[from].route_table_ids : { route = [from, table, module.network[to].cidr, peering.id] }
          ]
        ]
    ])[*].route))
    error_message = "Every route table must lead to each other region, through the peering of those two."
  }

  assert {
    condition = length(aws_vpc_security_group_ingress_rule.peer) == 12 && alltrue([
      for region, network in module.network : toset([
        for rule in aws_vpc_security_group_ingress_rule.peer : rule.cidr_ipv4
        if rule.region == region && rule.security_group_id == network.placement.security_group_id && rule.ip_protocol == "-1"
      ]) == setsubtract(output.platform.clusters[*].cidr, [network.cidr])
    ])
    error_message = "Each region must admit the three others, and nobody else."
  }

  assert {
    condition = alltrue([
      for cluster in output.platform.clusters :
      toset(module.cluster[cluster.site].unmasked_cidrs) == setsubtract(output.platform.clusters[*].cidr, [cluster.cidr])
    ])
    error_message = "Pods must keep their addresses towards the three other regions."
  }

  assert {
    condition = output.platform.clusters[*].eks.natGateways == [1, 0, 0, 0] && alltrue([
      for cluster in slice(output.platform.clusters, 1, 4) : module.cluster[cluster.site].api_allowed_cidrs == toset(["203.0.113.5/32", "198.51.100.7/32"])
    ])
    error_message = "The hub alone needs a fixed address, which the other APIs must admit."
  }

  assert {
    condition = [
      for trust in aws_eks_identity_provider_config.hub :
      [trust.region, trust.cluster_name, [for oidc in trust.oidc : [oidc.issuer_url, oidc.client_id, oidc.username_claim, oidc.username_prefix]]]
      ] == [
      for region in ["ap-southeast-2", "eu-central-1", "us-west-1"] :
      [region, "quorumbench-${region}", [["https://issuer.example/hub", "quorumbench", "sub", "quorumbench-hub:"]]]
    ]
    error_message = "Every cluster but the hub must trust the hub's tokens."
  }

  assert {
    condition     = jsonencode(merge(output.platform, { clusters = [merge(output.platform.clusters[0], { endpoint = "https://hub.example" })] })) == jsonencode(jsondecode(file("tests/platform.json")))
    error_message = "The output must be that of tests/platform.json, which the command line's tests read."
  }

  assert {
    condition = one(aws_budgets_budget.testbed.cost_filter).values == var.regions && toset([
      for alert in aws_budgets_budget.testbed.notification : "${alert.notification_type} ${alert.threshold} ${one(alert.subscriber_email_addresses)}"
    ]) == toset(["ACTUAL 50 ops@example.org", "ACTUAL 100 ops@example.org", "FORECASTED 100 ops@example.org"])
    error_message = "The budget must cover every region, and alert someone."
  }

  assert {
    condition     = [for region in var.regions : module.cluster[region].spare_addresses] == [12, 2, 2, 2]
    error_message = "The hub needs more spare addresses than its steps use up in 30 s."
  }
}

run "a_version_that_costs_extra_is_pointed_out" {
  command = plan

  variables {
    regions            = ["us-east-1"]
    kubernetes_version = "1.33"
  }

  expect_failures = [check.standard_support]
}
