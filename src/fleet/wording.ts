/** A run's remedies name the flags of its own command, where a fleet has the keys of its file. Workflow code may import it. */

/** Below the fleet's `upgrade`, or a wave's. */
export const KEYS_OF_FLAGS: Record<string, string> = {
  'allow-partial': 'allowPartial',
  'attestation-variant': 'attestationVariant',
  'backup-exclude': 'backupExclude',
  'cert-manager-version': 'certManagerVersion',
  concurrency: 'concurrency',
  consent: 'consent',
  'fetch-measurements': 'fetchMeasurements',
  'helm-timeout': 'helmTimeout',
  image: 'image',
  'image-variable': 'imageVariable',
  inspect: 'inspect',
  'kubernetes-version': 'kubernetesVersion',
  'on-failure': 'onFailure',
  order: 'order',
  'pause-clusters': 'pauseClusters',
  'read-nodes': 'readNodes',
  rotate: 'rotate',
  set: 'set',
  'skip-cert-manager': 'skipCertManager',
  strategy: 'strategy',
  via: 'via',
  'wait-for-idle': 'waitForIdle',
  waive: 'waive',
  yes: 'yes',
};

/** A fleet's file has nothing for these. */
export const FLAGS_OF_ONE_RUN = ['catalogue', 'export', 'skip-phases', 'supersede'];

const ALONE = " (on that cluster's own command)";
/** A whole command keeps its flags. */
const COMMAND = /`[^`]*`|\b(?:kubectl|pawl (?:cert-manager|cluster|constellation|upgrade)) .*?(?=[.,;] |$)/;
const FLAG = /(?<![\w-])--([a-z][a-z-]*)(?![\w=-])(?: ([^\s,]*[^\s,.]))?/;
const EITHER = new RegExp(`${COMMAND.source}|${FLAG.source}`, 'gm');

/** `type` is that of the cluster's upgrade. */
export function inTermsOfFile(text: string, type: string): string {
  return text.replace(EITHER, (whole: string, flag: string | undefined, word: string | undefined, at: number) => {
    if (!flag) return whole;
    if (FLAGS_OF_ONE_RUN.includes(flag)) return text.startsWith(ALONE, at + whole.length) ? whole : whole + ALONE;
    if (!Object.hasOwn(KEYS_OF_FLAGS, flag)) return whole;
    const key = flag === 'kubernetes-version' && type === 'upgradeWorkloadCluster' ? 'version' : KEYS_OF_FLAGS[flag];
    const value = word && yamlOf(flag, word);
    return value ? `\`upgrade.${key}: ${value}\`` : `\`upgrade.${key}\`${word ? ` ${word}` : ''}`;
  });
}

/** In YAML. Undefined where the word after the flag only goes on with the sentence. */
function yamlOf(flag: string, word: string): string | undefined {
  const [left = '', right] = word.split(/=(.*)/);
  switch (flag) {
    case 'waive':
    case 'consent':
    case 'backup-exclude':
      return `[${scalarOf(word)}]`;
    case 'strategy':
    case 'on-failure':
      return word;
    case 'kubernetes-version':
      return /^v?\d/.test(word) ? word : undefined;
    case 'via':
      return right && listOf({ version: left, image: right });
    case 'set': {
      const [, target, at, path] = /^(?:([^:@]+)?(?:@([^:]+))?:)?(.*)$/.exec(left) ?? [];
      return right && listOf({ target, at, path, value: right });
    }
    default:
      return undefined;
  }
}

function listOf(fields: Record<string, string | undefined>): string {
  const pairs = Object.entries(fields).flatMap(([key, value]) => (value ? `${key}: ${scalarOf(value)}` : []));
  return `[{${pairs.join(', ')}}]`;
}

function scalarOf(text: string): string {
  return /^[\w./-]+$/.test(text) ? text : JSON.stringify(text);
}
