export * from '../run/checks.js';
