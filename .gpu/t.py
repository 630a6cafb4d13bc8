import sys,types,json,time,numpy as np,torch
sys.path.insert(0,'.gpu')
for n,p in (('avdd','src/avdd'),('avdd.core',None),('avdd.features','src/avdd/features')):
    m=sys.modules[n]=types.ModuleType(n); m.__path__=[p] if p else []
e=sys.modules['avdd.core.errors']=types.ModuleType('e'); e.AvddError=Exception
from avdd.features.networks.base import compute_statistics
from avdd.features.networks.whisper import WhisperNetwork
from threadpoolctl import threadpool_limits
w={k:v.astype('f') for k,v in np.load('.gpu/w.npz').items()}; c=json.load(open('.gpu/c.json')); S=sorted(np.load('.gpu/s.npz').values(),key=len); sc=np.load('.gpu/scale.npy')
print(torch.__version__,torch.cuda.get_device_name(),sum(map(len,S))/16000,torch.backends.cuda.matmul.allow_tf32)
def run(d,p,b):
    n=WhisperNetwork(w,c); n.prepare(d,p); compute_statistics(n,S[:b],[1,2,3,4],b); T=[]
    for _ in range(3):
        t=time.time(); x=compute_statistics(n,S,[1,2,3,4],b); T.append(time.time()-t)
    return x,sorted(T)[1]
with threadpool_limits(1):
    ref,t=run('cpu','float32',1); print('cpu',t)
    for p,tf in(('float32',False),('float32',True),('bfloat16',False)):
        torch.backends.cuda.matmul.allow_tf32=tf; x,t=run('cuda',p,32); print(p,tf,t,abs(x-ref).max(),(abs(x-ref)/sc).max())
