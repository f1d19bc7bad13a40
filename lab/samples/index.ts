export { certManagerImage } from './cert-manager.js';
export { type InstallOptions, installedSamples, installSamples, resetSamples } from './install.js';
export { sampleImage } from './providers.js';
export { SAMPLE_VARIABLES, type SampleLabel, sampleRelease } from './releases.js';
export { type RepositoryOptions, writeSampleRepository } from './repository.js';
