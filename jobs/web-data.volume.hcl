type      = "host"
name      = "web-data"
plugin_id = "mkdir"
