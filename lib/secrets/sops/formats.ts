import type { SopsFormat } from "../detect.ts";
import { readDotenv } from "./dotenv.ts";
import { readJson } from "./json.ts";
import type { Tree } from "./tree.ts";

/** A binary file is stored as JSON with one key, `data`. */
export async function readTree(text: string, name: string, format: SopsFormat): Promise<Tree> {
  switch (format) {
    case "yaml":
      return (await import("./yaml.ts")).readYaml(text, name);
    case "dotenv":
      return readDotenv(text, name);
    case "json":
    case "binary":
      return readJson(text, name);
  }
}
