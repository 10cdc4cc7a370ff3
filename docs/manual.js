// The search would read the dashes of a flag as "not".
addEventListener("input", ({ target }) => {
  if (target.name === "query" && /(^|\s)--\w/.test(target.value)) target.value = target.value.replace(/(^|\s)--(?=\w)/g, "$1");
}, true);
