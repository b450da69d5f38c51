import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: [".cache/", "bin/", "dist/"] },
  js.configs.recommended,
  { languageOptions: { globals: { ...globals.node, ...globals.browser } }, rules: { eqeqeq: "error", "prefer-const": "error" } },
];
