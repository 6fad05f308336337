acl_policy "list-services" {
  rules = <<-EOT
    namespace "default" {
      capabilities = ["read-job"]
    }
  EOT
}

acl_token "web" {
  policies = ["list-services"]
  ttl      = "24h"

  deliver {
    path = "nomad/jobs/web"
    key  = "nomad_token"
  }
}
