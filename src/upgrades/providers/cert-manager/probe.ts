import type { StepResult } from '../../../api/activities.js';
import { messageOf } from '../../../api/errors.js';
import { say } from '../../../api/reasons.js';
import { serverSays, UnknownKindError } from '../../../kube/errors.js';
import { conditionOf, type KubeObject, type ObjectRef, refOf } from '../../../kube/objects.js';
import { SECRET, type Secret } from '../../../kube/types.js';
import { waitsUntil } from '../../../kube/watch/until.js';
import { HOME, MANAGED_BY_PAWL, RUN_LABEL } from '../../../run/home.js';
import type { StepContext } from '../../../run/operation.js';
import { DONE, waiting } from '../../../run/step-result.js';

const API = 'cert-manager.io/v1';
const ISSUED = 'issued';

export function certificateProbeOf(run: string): { issuer: KubeObject; certificate: KubeObject; secret: ObjectRef } {
  const name = `${run}-probe`;
  const metadata = { name, namespace: HOME, labels: { ...MANAGED_BY_PAWL, [RUN_LABEL]: run } };
  const spec = {
    secretName: name,
    dnsNames: ['probe.pawl.invalid'],
    privateKey: { algorithm: 'ECDSA' },
    issuerRef: { name },
  };
  return {
    issuer: { apiVersion: API, kind: 'Issuer', metadata, spec: { selfSigned: {} } },
    certificate: { apiVersion: API, kind: 'Certificate', metadata, spec },
    secret: { ...SECRET, name, namespace: HOME },
  };
}

/** Has a certificate issued, which takes cert-manager's CRDs, webhook, CA injector and controller. */
export async function probeIssuing(context: StepContext<unknown>): Promise<StepResult> {
  const { kube, writer, run } = context;
  const { issuer, certificate, secret } = certificateProbeOf(run);
  try {
    if (context.cursor !== ISSUED) {
      let live = await kube.get(refOf(certificate));
      if (!live) {
        await writer.ensure(issuer);
        live = await writer.add(certificate);
      }
      const ready = conditionOf(live, 'Ready');
      if (!isReady(live)) waitsUntil(kube, [live], { [RUN_LABEL]: run }, isReady);
      if (!isReady(live) || !(await kube.get<Secret>(secret))?.data?.['tls.crt']) {
        const detail = ready?.message ? say` (${{ detail: ready.message }})` : '';
        return waiting('cert-manager-probe/issuing', say`cert-manager to issue a test certificate in ${HOME}${detail}`);
      }
      context.save(ISSUED);
    }
    await removeCertificateProbe(context);
    return DONE;
  } catch (error) {
    const starting = error instanceof UnknownKindError || serverSays(error, 'webhookDown');
    if (!starting) throw error;
    return waiting('cert-manager-probe/webhook-down', say`cert-manager's webhook: ${{ detail: messageOf(error) }}`);
  }
}

function isReady(certificate: KubeObject): boolean {
  return conditionOf(certificate, 'Ready')?.status === 'True';
}

export async function removeCertificateProbe({ kube, writer, run }: StepContext<unknown>): Promise<void> {
  const { issuer, certificate, secret } = certificateProbeOf(run);
  // The Secret goes last, or cert-manager would issue it again.
  for (const ref of [refOf(certificate), refOf(issuer), secret]) {
    const live = await kube.get(ref);
    if (live) await writer.delete(live);
  }
}
