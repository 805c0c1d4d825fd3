// CommonJS, because `require` finds the tools through NODE_PATH and `import` does not.
const typescript = require("typescript-eslint");

module.exports = [
  { ignores: [".tools", ".aws-sam", "target", "dist", "**/*.{js,cjs}", "tests/{bench,e2e}/**/*.mjs"] },
  ...typescript.configs.strict,
];
