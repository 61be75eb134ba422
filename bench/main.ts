const all = ['peers', 'scaling', 'steps', 'gateway', 'report', 'verify', 'replay', 'console', 'features', 'operations'];
const chosen = process.argv.length > 2 ? process.argv.slice(2) : all;
const stray = chosen.find((name) => !all.includes(name));
if (stray) throw new Error(`There is no benchmark "${stray}". They are: ${all.join(', ')}.`);
for (const name of chosen) await import(`./${name}.js`);
