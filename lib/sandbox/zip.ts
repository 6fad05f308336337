import { inflateRawSync } from "node:zlib";

const END_OF_DIRECTORY = Buffer.from("PK\x05\x06", "latin1");
const STORED = 0;

// Offsets of fields in the three kinds of record, from PKWARE's APPNOTE.TXT. A name follows its record's fixed part.
const END = { entryCount: 10, firstEntry: 16 };
const ENTRY = { method: 10, packedSize: 20, nameLength: 28, extraLength: 30, commentLength: 32, header: 42, size: 46 };
const HEADER = { nameLength: 26, extraLength: 28, size: 30 };

/**
 * One file out of a zip archive. Bun reads only tar, `unzip` is often not installed, and a library that inflates in
 * JavaScript takes seconds over Nomad's binary.
 */
export function readZipEntry(zip: Buffer, name: string): Buffer | undefined {
  const end = zip.lastIndexOf(END_OF_DIRECTORY);
  if (end < 0) return undefined;
  let entry = zip.readUInt32LE(end + END.firstEntry);
  for (let left = zip.readUInt16LE(end + END.entryCount); left > 0; left--) {
    const nameEnd = entry + ENTRY.size + zip.readUInt16LE(entry + ENTRY.nameLength);
    if (zip.toString("utf8", entry + ENTRY.size, nameEnd) === name) return contentOf(zip, entry);
    entry = nameEnd + zip.readUInt16LE(entry + ENTRY.extraLength) + zip.readUInt16LE(entry + ENTRY.commentLength);
  }
  return undefined;
}

function contentOf(zip: Buffer, entry: number): Buffer {
  const header = zip.readUInt32LE(entry + ENTRY.header);
  const variablePart = zip.readUInt16LE(header + HEADER.nameLength) + zip.readUInt16LE(header + HEADER.extraLength);
  const start = header + HEADER.size + variablePart;
  const data = zip.subarray(start, start + zip.readUInt32LE(entry + ENTRY.packedSize));
  return zip.readUInt16LE(entry + ENTRY.method) === STORED ? data : inflateRawSync(data);
}
