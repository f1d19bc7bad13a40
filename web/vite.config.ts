import { defineConfig } from 'vite';

export default defineConfig({
  root: import.meta.dirname,
  logLevel: 'error',
  // The policy allows fonts only as files.
  // The package ships the libraries that are bundled here, so it ships their licences too.
  build: { outDir: '../dist/web', emptyOutDir: true, assetsInlineLimit: 0, license: { fileName: 'licenses.md' } },
});
