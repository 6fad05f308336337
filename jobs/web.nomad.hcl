variable "runtime" {
  description = "The path of node or bun on the client."
  default     = "node"
}

job "web" {
  group "app" {
    network {
      port "http" {}
    }

    # raw_exec cannot mount it. With docker or exec, add a volume_mount block to the task.
    volume "data" {
      type   = "host"
      source = "web-data"
    }

    service {
      name     = "web"
      port     = "http"
      provider = "nomad"

      check {
        type     = "http"
        path     = "/"
        interval = "1s"
        timeout  = "1s"
      }
    }

    update {
      min_healthy_time = "1s"
      auto_revert      = true
    }

    task "server" {
      driver = "raw_exec"

      config {
        command = var.runtime
        args    = ["local/server.mjs"]
      }

      template {
        destination = "local/server.mjs"
        data        = file("web.server.mjs")
      }

      # The server reads this file on each request, so a new value or token needs no restart.
      template {
        destination = "secrets/settings.json"
        change_mode = "noop"
        data        = <<-EOT
          {
            "public": {{ with nomadVar "nomad/jobs/web/app" }}{{ . | toJSON }}{{ end }},
            "secret": {{ with nomadVar "nomad/jobs/web" }}{{ . | toJSON }}{{ end }}
          }
        EOT
      }

      resources {
        cpu    = 50
        memory = 128
      }
    }
  }
}
