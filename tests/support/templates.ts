import { jobFile } from "./workbench.ts";

/** An `instance` block. Each setting is an HCL expression. */
export function instance(name: string, settings: Record<string, string>) {
  const lines = Object.entries(settings).map(([key, value]) => `  ${key} = ${value}\n`);
  return `instance "${name}" {\n${lines.join("")}}\n`;
}

/** The files of a pack in `dir`. `variables` gives the inside of each variable block. */
export function pack(dir: string, variables: Record<string, string>, templates: Record<string, string>) {
  const declarations = Object.entries(variables).map(([name, body]) => `variable "${name}" {\n  ${body}\n}\n`);
  return {
    [`${dir}/metadata.hcl`]: `pack {\n  name = "${dir.split("/").at(-1)}"\n  version = "1.0.0"\n}\n`,
    [`${dir}/variables.hcl`]: declarations.join(""),
    ...Object.fromEntries(Object.entries(templates).map(([name, text]) => [`${dir}/templates/${name}`, text])),
  };
}

/**
 * For each engine, a job "web" that shows the variable `name` as VALUE in its environment: its files, the file
 * that holds the job, and the settings of an instance of it.
 */
export function showing(engine: Engine, name = "tier", more: Parameters<typeof jobFile>[1] = {}) {
  const job = (VALUE: string, top = "") => jobFile("web", { ...more, top, env: { VALUE, ...more.env } });
  const single = (file: string, text: string, settings = {}) => ({
    file,
    files: { [file]: text },
    settings: { source: JSON.stringify(file), ...settings },
  });
  switch (engine) {
    case "nomad":
      return single("templates/web.nomad.hcl", job(`var.${name}`, `variable "${name}" {}`));
    case "levant":
      return single("templates/web.nomad", job(`[[ .${name} | quote ]]`), { engine: '"levant"' });
    case "terraform":
      return single("templates/web.nomad.tftpl", job(`"\${${name}}"`));
    case "pack":
      return {
        file: "packs/web/templates/web.nomad.tpl",
        files: pack(
          "packs/web",
          { [name]: "type = string" },
          { "web.nomad.tpl": job(`[[ var "${name}" . | quote ]]`) },
        ),
        settings: { source: '"packs/web"' },
      };
  }
}

export const ENGINES = ["nomad", "pack", "levant", "terraform"] as const;
export type Engine = (typeof ENGINES)[number];
