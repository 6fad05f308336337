import { join } from "node:path";
import { folder } from "./folder.ts";
import { run } from "./process.ts";
import { tool } from "./tools.ts";

/** A new authority and the certificates of one mTLS cluster. Nomad 1.4 has no `nomad tls`, hence openssl. */
export async function makeCertificates() {
  const { dir, read } = folder({ "openssl.cnf": "[req]\ndistinguished_name = dn\n[dn]\n" });
  const openssl = await tool("openssl");
  const path = (file: string) => join(dir, file);

  async function issue(name: string, extensions: string[], signer: string[] = []) {
    const args = `req -x509 -config openssl.cnf -days 2 -nodes -subj /CN=${name} -keyout ${name}.key -out ${name}.pem`;
    const key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"];
    const added = extensions.flatMap((extension) => ["-addext", extension]);
    const { code, output } = await run([openssl, ...args.split(" "), ...key, ...added, ...signer], { cwd: dir });
    if (code !== 0) throw new Error(`openssl failed: ${output}`);
  }

  await issue("ca", ["basicConstraints=critical,CA:TRUE", "keyUsage=keyCertSign"]);
  for (const role of ["server", "client", "cli"]) {
    const names = `subjectAltName=DNS:${role}.global.nomad,DNS:localhost,IP:127.0.0.1`;
    await issue(role, [names, "extendedKeyUsage=serverAuth,clientAuth"], ["-CA", "ca.pem", "-CAkey", "ca.key"]);
  }

  return {
    tls: { ca: read("ca.pem"), cert: read("cli.pem"), key: read("cli.key") },
    env: { NOMAD_CACERT: path("ca.pem"), NOMAD_CLIENT_CERT: path("cli.pem"), NOMAD_CLIENT_KEY: path("cli.key") },
    config: (role: "server" | "client") => `
      tls {
        http                   = true
        rpc                    = true
        verify_server_hostname = true
        verify_https_client    = true
        ca_file                = "${path("ca.pem")}"
        cert_file              = "${path(`${role}.pem`)}"
        key_file               = "${path(`${role}.key`)}"
      }`,
  };
}
