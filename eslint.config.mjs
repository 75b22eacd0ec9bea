import js from "@eslint/js";
import globals from "globals";

export default [
    { ignores: ["build/", ".tools/", "**/target/"] },
    js.configs.recommended,
    {
        rules: {
            "eqeqeq": "error",
            "max-len": ["error", 100],
            "no-shadow": "error",
            "no-var": "error",
            "prefer-const": "error",
        },
    },
    { files: ["analyzer/**/*.js"], languageOptions: { globals: globals.browser } },
    // A test's script runs in Node.js, and hands functions to the browser.
    { files: ["tests/**"], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
];
