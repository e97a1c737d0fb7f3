// Find rows by a piece of text, or by a pasted list of ids and symbols.
function searcher(columns) {
  const unversioned = (name) => name.replace(/\.\d+(_par_y)?$/, "");
  let lines, exact, versionless;

  function add(index, key, row) {
    const rows = index.get(key);
    if (!rows) index.set(key, [row]);
    else if (rows.at(-1) !== row) rows.push(row);
  }

  function prepare() {
    if (lines) return;
    [lines, exact, versionless] = [[], new Map(), new Map()];
    for (let row = 0; row < columns[0].length; row++) {
      const cells = columns.map((column) => column[row].toLowerCase());
      lines.push(cells.join("\n"));
      for (const cell of cells) {
        // A protein group, or a probe, can have several names.
        for (const name of /[;|/]/.test(cell) ? [cell, ...cell.split(/\s*(?:[;|]|\/\/\/)\s*/)] : [cell]) {
          if (name) add(exact, name, row);
          if (name.includes(".")) add(versionless, unversioned(name), row);
        }
      }
    }
  }

  // The version counts only where it matches: AL627309.1 and AL627309.3 are different genes.
  function named(term) {
    const name = term.toLowerCase();
    return exact.get(name) ?? versionless.get(unversioned(name)) ?? exact.get(unversioned(name)) ?? [];
  }

  // One term, or a phrase, may be any part of a cell. In a list, each term must be a whole name.
  function find(query) {
    prepare();
    const terms = (named(query).length ? [query] : query.split(/[\n\r\t,;]+/))
      .map((term) => term.trim().replace(/^["']|["']$/g, ""))
      .flatMap((term) => (named(term).length ? [term] : term.split(/\s+/)))
      .filter(Boolean);
    const wholly = terms.flatMap(named);
    const matches = new Uint8Array(lines.length);
    for (const row of wholly) matches[row] = 1;
    if (terms.length === 1 || !wholly.length) {
      const piece = query.toLowerCase();
      lines.forEach((line, row) => (matches[row] ||= line.includes(piece)));
    }
    const isList = terms.length > 1 && (wholly.length || !matches.includes(1));
    const missing = isList ? [...new Set(terms)].filter((term) => !named(term).length) : [];
    return { matches, missing, only: terms.length === 1 ? wholly[0] : undefined };
  }
  return { prepare, find };
}
