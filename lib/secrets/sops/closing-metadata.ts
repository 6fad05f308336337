/** Where the `sops` key of a YAML file starts, if it is the last key. Its metadata is most of a small file. */
export function closingMetadataAt(yaml: string): number | undefined {
  const start = yaml.lastIndexOf("\nsops:\n") + 1;
  return start > 0 && !/\n\S/.test(yaml.slice(start)) ? start : undefined;
}
