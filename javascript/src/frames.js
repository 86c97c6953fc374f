// Frames: eight hex digits of byte length, then that many bytes of UTF-8 JSON.
// A bad header is final: with no delimiter to look for, the next frame cannot be found.

export const MOST_BYTES = 16 * 1024 * 1024;

/** @param {string} body */
export function frame(body) {
  return Buffer.byteLength(body).toString(16).padStart(8, "0") + body;
}

export class FrameReader {
  /** @type {Buffer[]} */
  #chunks = [];
  #length = 0;
  /** @type {number | null} The size of the body that is due, once its header has been read. */
  #size = null;

  /**
   * Yields the body of each frame that this chunk completes.
   * @param {Buffer} chunk
   */
  *read(chunk) {
    this.#chunks.push(chunk);
    this.#length += chunk.length;
    while (this.#length >= (this.#size ?? 8)) {
      if (this.#size === null) {
        this.#size = bodySize(this.#take(8).toString("latin1"));
      } else {
        const body = this.#take(this.#size);
        this.#size = null;
        yield body;
      }
    }
  }

  /** @param {number} count */
  #take(count) {
    const all = (this.#chunks.length === 1 && this.#chunks[0]) || Buffer.concat(this.#chunks);
    this.#chunks = [all.subarray(count)];
    this.#length -= count;
    return all.subarray(0, count);
  }
}

/** @param {string} header */
function bodySize(header) {
  if (!/^\+?[0-9a-f]+$/i.test(header)) {
    throw new Error(`invalid frame header ${JSON.stringify(header)}`);
  }
  const size = parseInt(header, 16);
  if (size > MOST_BYTES) throw new Error(`frame length ${size} exceeds limit ${MOST_BYTES}`);
  return size;
}
