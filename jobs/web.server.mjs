import { readFileSync } from "node:fs";
import { createServer, get } from "node:http";

const { NOMAD_SECRETS_DIR, NOMAD_IP_http, NOMAD_PORT_http } = process.env;

// Asks Nomad, through the task's own socket, with the token that hlx delivered.
function listServices(token) {
  const request = { socketPath: `${NOMAD_SECRETS_DIR}/api.sock`, path: "/v1/services" };
  return new Promise((resolve, reject) => {
    get({ ...request, headers: { "X-Nomad-Token": token } }, async (reply) => {
      const body = Buffer.concat(await reply.toArray()).toString();
      if (reply.statusCode !== 200) reject(new Error(body));
      else resolve(JSON.parse(body).flatMap(({ Services }) => Services.map(({ ServiceName }) => ServiceName)));
    }).on("error", reject);
  });
}

createServer(async (_request, reply) => {
  try {
    const settings = JSON.parse(readFileSync(`${NOMAD_SECRETS_DIR}/settings.json`, "utf8"));
    const services = await listServices(settings.secret.nomad_token);
    const key = `My API key has ${settings.secret.api_key.length} characters.`;
    reply.end(`${settings.public.greeting}\n${key}\nMy token sees these services: ${services.join(", ")}.\n`);
  } catch (error) {
    reply.writeHead(500).end(`${error.message}\n`);
  }
}).listen(Number(NOMAD_PORT_http), NOMAD_IP_http);
