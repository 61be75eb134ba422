/** A client of 2025, which cancels with a message of its own. */
export function mcpOf({ tokens }) {
  const headers = {
    authorization: `Bearer ${tokens.LEDGERUN_TOKEN}`,
    accept: 'application/json, text/event-stream',
    'content-type': 'application/json',
    'mcp-protocol-version': '2025-06-18',
  };
  const send = async (url, message, signal) =>
    (
      await fetch(`${url}/mcp`, {
        method: 'POST',
        headers,
        body: JSON.stringify({ jsonrpc: '2.0', ...message }),
        signal,
      })
    ).text();
  return {
    call: (url, id, name, args, signal) =>
      send(url, { id, method: 'tools/call', params: { name, arguments: args } }, signal),
    cancel: (url, requestId) => send(url, { method: 'notifications/cancelled', params: { requestId } }),
  };
}

export const attendanceOf = ({ trail }) =>
  trail.database.sql.selectFrom('attendance').select(['occurrence', 'step']).execute();
