import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["bundle.js"] },
  js.configs.recommended,
  { languageOptions: { globals: globals.nodeBuiltin }, rules: { eqeqeq: ["error", "smart"] } },
];
