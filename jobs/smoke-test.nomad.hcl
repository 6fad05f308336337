variable "runtime" {
  default = "node"
}

# Runs once. It looks up the service "web", so hlx starts it after that job is healthy.
job "smoke-test" {
  type = "batch"

  group "test" {
    task "fetch" {
      driver = "raw_exec"

      config {
        command = var.runtime
        args    = ["-e", "fetch(process.env.WEB_URL).then((reply) => process.exit(reply.ok ? 0 : 1))"]
      }

      template {
        destination = "local/web.env"
        env         = true
        data        = <<-EOT
          {{ range nomadService "web" }}WEB_URL=http://{{ .Address }}:{{ .Port }}/{{ end }}
        EOT
      }

      resources {
        cpu    = 50
        memory = 128
      }
    }
  }
}
