// Just enough ZIP to join the service's archives, whose files are stored without compression.
// A file is { name, data: Blob, crc }.

const [FILE, LISTING, END] = [0x04034b50, 0x02014b50, 0x06054b50];
const UTF8_NAMES = 0x800;
const FIRST_DAY = 0x21; // 1 January 1980

export async function unzip(blob) {
  const read = async (start, length) => new DataView(await blob.slice(start, start + length).arrayBuffer());
  const files = [];
  for (let at = 0, head; (head = await read(at, 30)).getUint32(0, true) === FILE;) {
    const nameEnd = at + 30 + head.getUint16(26, true);
    const start = nameEnd + head.getUint16(28, true);
    const name = await blob.slice(at + 30, nameEnd).text();
    at = start + head.getUint32(18, true);
    files.push({ name, data: blob.slice(start, at), crc: head.getUint32(14, true) });
  }
  return files;
}

export async function zip(files) {
  const [body, listing] = [[], []];
  let [at, listed] = [0, 0];
  for (const { name, data, crc } of files) {
    const path = new TextEncoder().encode(name);
    const about = [
      ...short(20, UTF8_NAMES, 0, 0, FIRST_DAY),
      ...long(crc ?? await crc32(data), data.size, data.size),
      ...short(path.length, 0),
    ];
    body.push(Uint8Array.of(...long(FILE), ...about), path, data);
    listing.push(Uint8Array.of(...long(LISTING), ...short(20), ...about, ...short(0, 0, 0), ...long(0, at)), path);
    at += 30 + path.length + data.size;
    listed += 46 + path.length;
  }
  if (files.length >= 0xffff || at >= 0xffffffff) {
    throw new Error("That is too much for one ZIP file. Download the photos one by one.");
  }
  const end = Uint8Array.of(...long(END), ...short(0, 0, files.length, files.length), ...long(listed, at), ...short(0));
  return new Blob([...body, ...listing, end], { type: "application/zip" });
}

const short = (...values) => values.flatMap((value) => [value & 255, (value >>> 8) & 255]);
const long = (...values) => values.flatMap((value) => short(value, value >>> 16));

async function crc32(blob) {
  let crc = ~0;
  for (const byte of new Uint8Array(await blob.arrayBuffer())) {
    crc ^= byte;
    for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ (crc & 1 ? 0xedb88320 : 0);
  }
  return ~crc;
}
