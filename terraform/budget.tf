# By region, and so with whatever else the account runs there. A filter by tag would count nothing until someone had
# activated the tag for billing, which takes a day and the organisation's management account.

resource "aws_budgets_budget" "testbed" {
  name         = "${var.name}-testbed"
  budget_type  = "COST"
  time_unit    = "MONTHLY"
  limit_amount = var.budget_usd_per_month
  limit_unit   = "USD"

  cost_filter {
    name   = "Region"
    values = var.regions
  }

  # Else credits would hide the cost until they had run out.
  cost_types {
    include_credit = false
    include_refund = false
  }

  dynamic "notification" {
    for_each = length(var.budget_emails) == 0 ? [] : [["ACTUAL", 50], ["ACTUAL", 100], ["FORECASTED", 100]]

    content {
      notification_type          = notification.value[0]
      threshold                  = notification.value[1]
      threshold_type             = "PERCENTAGE"
      comparison_operator        = "GREATER_THAN"
      subscriber_email_addresses = var.budget_emails
    }
  }
}
