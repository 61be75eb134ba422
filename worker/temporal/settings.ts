import { readFileSync } from 'node:fs';
import type { TLSConfig } from '@temporalio/worker';

export interface TemporalSettings {
  address: string;
  namespace?: string;
  apiKey?: string;
  tls?: TLSConfig | boolean;
}

/** Reads the variables that Temporal's own tools use. */
export function temporalFromEnv(env = process.env): TemporalSettings {
  const pem = (name: string): Buffer | undefined => {
    const [path, data] = [env[`TEMPORAL_TLS_${name}_PATH`], env[`TEMPORAL_TLS_${name}_DATA`]];
    return path ? readFileSync(path) : data ? Buffer.from(data) : undefined;
  };
  const [crt, key] = [pem('CLIENT_CERT'), pem('CLIENT_KEY')];
  const tls: TLSConfig = {
    clientCertPair: crt && key && { crt, key },
    serverRootCACertificate: pem('SERVER_CA_CERT'),
    serverNameOverride: env.TEMPORAL_TLS_SERVER_NAME || undefined,
  };
  const apiKey = env.TEMPORAL_API_KEY || undefined;
  const secure = env.TEMPORAL_TLS ? !/^(false|0)$/i.test(env.TEMPORAL_TLS) : apiKey || Object.values(tls).some(Boolean);
  return {
    address: env.TEMPORAL_ADDRESS || '127.0.0.1:7233',
    namespace: env.TEMPORAL_NAMESPACE || undefined,
    apiKey,
    tls: secure ? tls : false,
  };
}
