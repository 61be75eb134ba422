/** One of the team's own activities. It does not pass the gate. */
export async function ledgerAccount(category: string): Promise<string> {
  return `expenses:${category.replaceAll(' ', '-')}`;
}
