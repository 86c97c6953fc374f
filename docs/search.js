// The theme's search reads quotes, colons and dashes as operators: "x" must be there, and -x must
// not. A pasted error line or a flag then finds nothing. The theme has no setting for this, so the
// query is made plain words on its way to the search worker.
function plainQuery(query) {
  // The pages call an instance of `Curupira` `app`.
  query = query.replace(/^@?app\.(?=\w+$)/, "Curupira.");
  // `--hooks` and `FakeHost.run` are one word each, as in the index: see `separator` in mkdocs.yml.
  const found = query.match(/--\w+|\w*[A-Z]\w*\.\w+|[\p{L}\p{N}_]+/gu) ?? [];
  // Their punctuation is escaped twice, because the worker parses a query twice.
  const words = [...new Set(found)].map((word) => word.replace(/[-.]/g, String.raw`\\\$&`));
  // A weight makes a word match whole. The last may be half typed, so it also counts as a prefix.
  return [...words.map((word) => `${word}^20`), ...words.slice(-1)].join(" ");
}

const postToWorker = Worker.prototype.postMessage;
Worker.prototype.postMessage = function (message, ...rest) {
  const isQuery = typeof message?.data === "string";
  postToWorker.call(this, isQuery ? { ...message, data: plainQuery(message.data) } : message, ...rest);
};

// The theme searches when a key is released, which a paste by mouse or by touch never does.
document.querySelector(".md-search__input").addEventListener("input", ({ target }) => {
  target.dispatchEvent(new Event("keyup"));
});
